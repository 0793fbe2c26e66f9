# The known test sets. presets.py describes the fields.

imagenet-val: &imagenet
  title: ImageNet validation
  classes: imagenet-1k
  images: 50000
  prompts: openai-imagenet
  citation: Russakovsky et al., ImageNet Large Scale Visual Recognition Challenge, IJCV 2015
  url: https://image-net.org/download.php
  inside:
    - val
    - validation
    - ILSVRC/Data/CLS-LOC/val
    - Data/CLS-LOC/val
    - ILSVRC2012_img_val
    - ILSVRC2012_img_val.tar
  splits: [validation, val, test]
  labels: [ILSVRC2012_devkit_t12.tar.gz, ILSVRC2012_devkit_t12, LOC_val_solution.csv]
  lookalikes: [train]

imagenet-train:
  <<: *imagenet
  title: ImageNet training
  images: 1281167
  inside: [train, ILSVRC/Data/CLS-LOC/train, Data/CLS-LOC/train, ILSVRC2012_img_train]
  splits: [train]
  labels: []
  lookalikes: [val, validation]

imagenet-v2: &imagenet-v2
  title: ImageNet-V2 (matched frequency)
  classes: imagenet-1k
  images: 10000
  prompts: openai-imagenet
  citation: Recht et al., Do ImageNet Classifiers Generalize to ImageNet?, ICML 2019
  url: https://github.com/modestyachts/ImageNetV2
  inside: [imagenetv2-matched-frequency-format-val, imagenetv2-matched-frequency.tar.gz]
  lookalikes: [threshold, top-images, top_images, topimages]

imagenet-v2-threshold-0.7:
  <<: *imagenet-v2
  title: ImageNet-V2 (threshold 0.7)
  inside: [imagenetv2-threshold0.7-format-val, imagenetv2-threshold0.7.tar.gz]
  lookalikes: [matched, top-images, top_images, topimages]

imagenet-v2-top-images:
  <<: *imagenet-v2
  title: ImageNet-V2 (top images)
  inside: [imagenetv2-top-images-format-val, imagenetv2-top-images.tar.gz]
  lookalikes: [matched, threshold]

imagenet-c:
  title: ImageNet-C
  classes: imagenet-1k
  images: 50000
  prompts: openai-imagenet
  citation: &corruptions Hendrycks and Dietterich, Benchmarking Neural Network Robustness to Common Corruptions and Perturbations, ICLR 2019
  url: https://github.com/hendrycks/robustness
  inside:
    - "{corruption}/{severity}"
    - "ImageNet-C/{corruption}/{severity}"
    - "{kind}/{corruption}/{severity}"
    - "{kind}.tar"

imagenet-r:
  title: ImageNet-R
  classes: imagenet-r
  images: 30000
  prompts: openai-imagenet
  citation: "Hendrycks et al., The Many Faces of Robustness: A Critical Analysis of Out-of-Distribution Generalization, ICCV 2021"
  url: https://github.com/hendrycks/imagenet-r
  inside: [imagenet-r, imagenet-r.tar]

imagenet-a:
  title: ImageNet-A
  classes: imagenet-a
  images: 7500
  prompts: openai-imagenet
  citation: Hendrycks et al., Natural Adversarial Examples, CVPR 2021
  url: https://github.com/hendrycks/natural-adv-examples
  inside: [imagenet-a, imagenet-a.tar]

imagenet-sketch:
  title: ImageNet-Sketch
  classes: imagenet-1k
  images: 50889
  prompts: openai-imagenet
  citation: >-
    Wang et al., Learning Robust Global Representations by Penalizing Local Predictive Power,
    NeurIPS 2019
  url: https://github.com/HaohanWang/ImageNet-Sketch
  inside: [sketch, ImageNet-Sketch.zip]

objectnet:
  title: ObjectNet
  classes: objectnet
  images: 18574
  prompts: openai-imagenet
  citation: >-
    Barbu et al., ObjectNet: A large-scale bias-controlled dataset for pushing the limits of
    object recognition models, NeurIPS 2019
  url: https://objectnet.dev
  inside: [objectnet-1.0/images, images]
  border: 2

cifar-10: &cifar-10
  title: CIFAR-10
  classes: cifar-10
  images: 10000
  prompts: openai-cifar-10
  citation: Krizhevsky, Learning Multiple Layers of Features from Tiny Images, 2009
  url: https://www.cs.toronto.edu/~kriz/cifar.html
  inside:
    - cifar-10-batches-py
    - cifar-10-batches-bin
    - cifar-10-python.tar.gz
    - cifar-10-binary.tar.gz
    - test
  lookalikes: [train, data_batch]
  training: cifar-10-train

cifar-10-train:
  <<: *cifar-10
  title: CIFAR-10 training
  images: 50000
  inside:
    - cifar-10-batches-py
    - cifar-10-batches-bin
    - cifar-10-python.tar.gz
    - cifar-10-binary.tar.gz
    - train
  splits: [train]
  lookalikes: [test]
  training: null

cifar-10.1: &cifar-10-1
  title: CIFAR-10.1 (v6)
  classes: cifar-10
  images: 2000
  prompts: openai-cifar-10
  citation: Recht et al., Do CIFAR-10 Classifiers Generalize to CIFAR-10?, 2018
  url: https://github.com/modestyachts/CIFAR-10.1
  inside: [cifar10.1_v6_data.npy, datasets/cifar10.1_v6_data.npy]
  lookalikes: [v4, cifar102]

cifar-10.1-v4:
  <<: *cifar-10-1
  title: CIFAR-10.1 (v4)
  images: 2021
  inside: [cifar10.1_v4_data.npy, datasets/cifar10.1_v4_data.npy]
  lookalikes: [v6, cifar102]

cifar-10-c:
  title: CIFAR-10-C
  classes: cifar-10
  images: 10000
  prompts: openai-cifar-10
  citation: *corruptions
  url: https://github.com/hendrycks/robustness
  inside: ["{corruption}.npy", "CIFAR-10-C/{corruption}.npy"]

cifar-10.2:
  title: CIFAR-10.2
  classes: cifar-10
  images: 2000
  prompts: openai-cifar-10
  citation: >-
    Lu et al., Harder or Different? A Closer Look at Distribution Shift in Dataset Reproduction,
    ICML Workshop on Uncertainty and Robustness in Deep Learning 2020
  url: https://github.com/modestyachts/cifar-10.2
  inside: [cifar102_test.npz]
  lookalikes: [train, cifar10.1]

cinic-10: &cinic-10
  title: CINIC-10
  classes: cifar-10
  images: 90000
  prompts: openai-cifar-10
  citation: Darlow et al., CINIC-10 Is Not ImageNet or CIFAR-10, 2018
  url: https://github.com/BayesWatch/cinic-10
  inside: [test, CINIC-10.tar.gz]
  lookalikes: [train, valid, validation]
  # These are CIFAR-10's whole test set and 10,000 of its training images.
  exclude: ["cifar10-*", "cifar-10-*"]
  excluded: 20000
  training: cinic-10-train

cinic-10-train:
  <<: *cinic-10
  title: CINIC-10 training
  inside: [train, CINIC-10.tar.gz]
  splits: [train]
  lookalikes: [test, valid, validation]
  exclude: []
  excluded: 0
  training: null

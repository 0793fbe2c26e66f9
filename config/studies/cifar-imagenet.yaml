# CIFAR-10 and ImageNet, after Shi et al., NeurIPS 2023. Nobody publishes the baseline's models, so
# the workflow trains them: 50 ResNets at 32 px, on subsamples of each set and on mixtures of both.
# That takes a GPU. The recipe is effrob's own (docs/training.md), and has never run at this size.
#
# Every set is relabelled into the nine classes that both have: ImageNet has no deer. The map is
# model-labelled, and a file of your own can replace it. CINIC-10's test images come from ImageNet,
# resized, so models with ImageNet in their data may have trained on them.
#
# Edit the data paths, run `effrob check`, then `effrob run`.

trainsets:
  cifar:    {preset: cifar-10-train, path: data/cifar-10-batches-py, relabel: imagenet-to-cifar-10}
  imagenet: {preset: imagenet-train, path: data/imagenet, relabel: imagenet-to-cifar-10}

testsets:
  cifar:      {preset: cifar-10, path: data/cifar-10-batches-py, relabel: imagenet-to-cifar-10}
  imagenet:   {preset: imagenet-val, path: data/imagenet, relabel: imagenet-to-cifar-10}
  cifar-10.1: {preset: cifar-10.1, path: data/cifar10.1_v6_data.npy, relabel: imagenet-to-cifar-10}
  cifar-10.2: {preset: cifar-10.2, path: data/cifar102_test.npz, relabel: imagenet-to-cifar-10}
  cinic-10:   {preset: cinic-10, path: data/cinic-10, relabel: imagenet-to-cifar-10}

models:
  # The baseline, in the groups cifar, imagenet and cifar+imagenet: 5 fractions x 5 shares each.
  r18: &zoo
    timm: resnet18
    image_size: 32
    crop_pct: 1.0
    train:
      sets: [cifar, imagenet]
      method: scratch
      fractions: [0.05, 0.1, 0.2, 0.5, 1]
      mixtures: [0.1, 0.5, 0.9]  # CIFAR-10's share
      epochs: 100
      batch_size: 256
      augment: [shift, flip]
      pack: 1                    # a job for each model
      resources: {runtime: 240}
  r50: {<<: *zoo, timm: resnet50}

  # Held out: trained on all of ImageNet-1k, at 224 px.
  mobilenetv2-050: {timm: mobilenetv2_050.lamb_in1k, group: imagenet-1k}
  vgg16-bn:        {timm: vgg16_bn.tv_in1k, group: imagenet-1k}
  resnet18:        {timm: resnet18.tv_in1k, group: imagenet-1k}
  resnet50:        {timm: resnet50.tv_in1k, group: imagenet-1k}
  densenet121:     {timm: densenet121.tv_in1k, group: imagenet-1k}
  efficientnet-b0: {timm: efficientnet_b0.ra_in1k, group: imagenet-1k}
  vit-b16:         {timm: vit_base_patch16_224.augreg_in1k, group: imagenet-1k}
  convnext-tiny:   {timm: convnext_tiny.fb_in1k, group: imagenet-1k}

  # Held out: trained on ImageNet-21k, then fine-tuned on ImageNet-1k.
  in21k-vit-b16:  {timm: vit_base_patch16_224.augreg_in21k_ft_in1k, group: imagenet-21k}
  in21k-vit-s16:  {timm: vit_small_patch16_224.augreg_in21k_ft_in1k, group: imagenet-21k}
  in21k-convnext: {timm: convnext_tiny.fb_in22k_ft_in1k, group: imagenet-21k}

  # Held out: zero-shot, trained on OpenAI's private image-text pairs.
  openai-rn50: {open_clip: RN50, pretrained: openai, group: openai}
  openai-b32:  {open_clip: ViT-B-32, pretrained: openai, group: openai}
  openai-b16:  {open_clip: ViT-B-16, pretrained: openai, group: openai}
  openai-l14:  {open_clip: ViT-L-14, pretrained: openai, group: openai}

  # Held out: zero-shot, trained on LAION-2B.
  l2b-b32: {open_clip: ViT-B-32, pretrained: laion2b_s34b_b79k, group: laion-2b}
  l2b-b16: {open_clip: ViT-B-16, pretrained: laion2b_s34b_b88k, group: laion-2b}
  l2b-l14: {open_clip: ViT-L-14, pretrained: laion2b_s32b_b82k, group: laion-2b}

studies:
  cifar:
    id: [cifar, imagenet]
    ood: [cifar-10.1, cifar-10.2, cinic-10]
    baseline: [cifar, imagenet, cifar+imagenet]
    min_accuracy: {imagenet: 5}  # in percent; weaker models are left out

inference:
  # A job evaluates five models on the five sets. On SLURM it asks for 25 times `resources.runtime`,
  # which is 25 hours by default.
  pack: 25

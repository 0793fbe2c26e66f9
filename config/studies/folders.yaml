# Your own images: two sets to train on, and a shifted one to test on. Each is a folder with a
# subfolder per class, and all three use the same class names. The workflow trains the baseline's
# models itself (docs/training.md).
#
# Edit the three paths, run `effrob check`, then `effrob run`.

# 30% of each is never trained on, and becomes the test set of the same name. Raise the share if that
# is under 500 images.
trainsets:
  first:  {path: data/first, classes: folders, holdout: 0.3}
  second: {path: data/second, classes: folders, holdout: 0.3}

testsets:
  shifted: {path: data/shifted, classes: folders}

models:
  # Linear probes on a frozen network, which a CPU can do: 4 fractions x 5 shares x 3 seeds = 60
  # models, in the groups first, second and first+second. Tiny fractions spread their accuracies.
  zoo:
    timm: resnet18.a1_in1k
    image_size: 128  # three times as quick as the network's own 224
    train:
      sets: [first, second]
      method: probe
      fractions: [0.03, 0.1, 0.3, 0.9]
      mixtures: [0.2, 0.5, 0.8]  # the first set's share; each set is also trained on alone
      seeds: 3

  # To test a method, train it under a `group` of its own. It is then held out of the fit.
  # tuned:
  #   timm: resnet18.a1_in1k
  #   image_size: 128
  #   group: finetuned
  #   train: {sets: [first, second], method: finetune, fractions: [0.1, 0.3], mixtures: [0.5]}

studies:
  mine:
    id: [first, second]
    ood: [shifted]
    baseline: [first, second, first+second]

inference:
  pack: 9  # pairs in a job: three models on the three sets. Probes always share one.

# Your own images: two sets to train on, and a shifted one to test on. Each is a folder with a
# subfolder per class, and all three use the same class names. The workflow trains the baseline's
# models itself (docs/training.md).
#
# Edit the three paths, run `effrob check`, then `effrob run`.

# 30% of each is never trained on, and becomes the test set of the same name.
trainsets:
  first:  {path: data/first, classes: folders, holdout: 0.3}
  second: {path: data/second, classes: folders, holdout: 0.3}

testsets:
  shifted: {path: data/shifted, classes: folders}

models:
  # Linear probes on a frozen network, which a CPU can do: 4 fractions x 5 shares x 3 seeds = 60
  # models, in the groups first, second and first+second.
  zoo:
    timm: resnet18.a1_in1k
    train:
      sets: [first, second]
      method: probe
      fractions: [0.05, 0.15, 0.4, 0.8]
      mixtures: [0.25, 0.5, 0.75]  # the first set's share; each set is also trained on alone
      seeds: 3

  # To test a method, train it under a `group` of its own. It is then held out of the fit.
  # tuned:
  #   timm: resnet18.a1_in1k
  #   group: finetuned
  #   train: {sets: [first, second], method: finetune, fractions: [0.4, 0.8], mixtures: [0.5]}

studies:
  mine:
    id: [first, second]
    ood: [shifted]
    baseline: [first, second, first+second]

inference:
  pack: 9  # pairs in a job: three models on the three sets. Probes always share one.

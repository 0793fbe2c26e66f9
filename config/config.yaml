# The demo study: do digit classifiers keep their accuracy on a kind of digit that none has seen?
# `effrob demo` writes the images under data/demo and runs it. After an edit, `effrob run` trains
# and evaluates only what is new. Relative paths start at the folder where the command runs.

# Two kinds of handwriting. Each `holdout` is never trained on, and is the test set of that name.
trainsets:
  mnist:
    path: data/demo/mnist-20px.npz
    classes: &digits [zero, one, two, three, four, five, six, seven, eight, nine]
    holdout: 0.5
  optdigits: {path: data/demo/optdigits-1797.npz, classes: *digits, holdout: 0.45}

testsets:
  # The shift: digits rendered from matplotlib's fonts, in a folder per class.
  rendered-fonts: {path: data/demo/rendered-fonts, classes: *digits}
  # To add a shift, give it a line like this one, and list it under `ood` below.
  # usps: {path: data/usps_test.npz, classes: *digits}

models:
  # 4 fractions x 5 shares x 3 seeds = 60 models, in the groups mnist, optdigits and mnist+optdigits.
  # Less data also means fewer steps, which spreads their accuracies widely.
  resnet:
    <<: &network        # `<<: *network` repeats these settings below
      timm: resnet18
      args: {layers: [0, 1, 1, 0], channels: [32, 32, 32, 32], in_chans: 1}  # for create_model
      image_size: 16
      crop_pct: 1.0
      mean: 0.5
      std: 0.5
    train:
      <<: &recipe {sets: [mnist, optdigits], method: scratch, epochs: 4, batch_size: 32, learning_rate: 0.03}
      augment: []
      fractions: [0.13, 0.18, 0.3, 0.9]
      mixtures: [0.1, 0.5, 0.9]  # MNIST's share; each set is also trained on alone
      seeds: 3

  # A method to test, held out of the fit: the same training on randomly moved and turned images.
  augmented:
    <<: *network
    group: augmented
    train: {<<: *recipe, augment: [shift, rotate], fractions: [0.3, 0.6], mixtures: [0.5], seeds: 2}

studies:
  digits:
    id: [mnist, optdigits]                         # a line is fitted to each, and a plane to both
    ood: [rendered-fonts]                          # one comparison each
    baseline: [mnist, optdigits, mnist+optdigits]  # the groups that are fitted; others are only scored

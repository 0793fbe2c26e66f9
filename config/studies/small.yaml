# A small real study for a CPU: are published CLIPs more robust than ImageNet models to line
# drawings? It has 290 images, so it can show only a very large effect.
#
# docs/published.md says how to get the images. Then run `effrob check` and `effrob run`.

testsets:
  # Flickr photos from the NIPS 2017 adversarial competition's development set (CC BY 2.0).
  photos: &sixteen_categories
    path: data/photos
    classes: data/classes.json  # each category's ImageNet classes, from Geirhos et al. 2019
    class_names: data/words.txt  # a CLIP is asked for "dog", not for each breed
    prompts: ["an image of a {}."]
  # Geirhos et al. 2019 (CC BY 4.0).
  edges: {<<: *sixteen_categories, path: data/edges, cropped: false}

models:
  # The baseline: trained on ImageNet-1k alone.
  mobilenetv3-s-050: {timm: mobilenetv3_small_050.lamb_in1k, group: imagenet}
  mobilenetv3-s:     {timm: mobilenetv3_small_100.lamb_in1k, group: imagenet}
  mobilenetv3-l:     {timm: mobilenetv3_large_100.ra_in1k, group: imagenet}
  efficientnet-b0:   {timm: efficientnet_b0.ra_in1k, group: imagenet}
  resnet18:          {timm: resnet18.a1_in1k, group: imagenet}
  resnet50:          {timm: resnet50.a1_in1k, group: imagenet}
  deit-tiny:         {timm: deit_tiny_patch16_224.fb_in1k, group: imagenet}
  swin-tiny:         {transformers: microsoft/swin-tiny-patch4-window7-224, group: imagenet}

  # Held out: zero-shot, trained on images and text from the web.
  openai-rn50:   {open_clip: RN50, pretrained: openai, group: image-text}
  openai-b32:    {open_clip: ViT-B-32, pretrained: openai, group: image-text}
  laion400m-b32: {open_clip: ViT-B-32, pretrained: laion400m_e32, group: image-text}
  siglip2:       {transformers: google/siglip2-base-patch16-224, group: image-text}

studies:
  small:
    id: [photos]
    ood: [edges]
    baseline: [imagenet]

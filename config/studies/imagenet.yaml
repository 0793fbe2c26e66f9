# The classic single-ID study (Taori et al., NeurIPS 2020): a line through models trained on
# ImageNet alone. A model trained on other data may lie above it just because ImageNet is not its
# own distribution. The imagenet-laion and imagenet-yfcc studies test for that.
#
# Edit the data paths, run `effrob check`, then `effrob run --cores N`.

testsets:
  imagenet:  {preset: imagenet-val, path: data/imagenet}
  v2:        {preset: imagenet-v2, path: data/imagenet-v2}
  r:         {preset: imagenet-r, path: data/imagenet-r}
  sketch:    {preset: imagenet-sketch, path: data/imagenet-sketch}
  objectnet: {preset: objectnet, path: data/objectnet-1.0}

models:
  # Trained on ImageNet-1k alone: 58% to 84% top-1.
  mobilenetv3-s-050: {timm: mobilenetv3_small_050.lamb_in1k, group: imagenet}
  tinynet-e:         {timm: tinynet_e.in1k, group: imagenet}
  lcnet-050:         {timm: lcnet_050.ra2_in1k, group: imagenet}
  dla46-c:           {timm: dla46_c.in1k, group: imagenet}
  mobilenetv2-050:   {timm: mobilenetv2_050.lamb_in1k, group: imagenet}
  regnetx-002:       {timm: regnetx_002.pycls_in1k, group: imagenet}
  vgg11:             {timm: vgg11.tv_in1k, group: imagenet}
  vgg16-bn:          {timm: vgg16_bn.tv_in1k, group: imagenet}
  resnet18:          {timm: resnet18.tv_in1k, group: imagenet}
  resnet34:          {timm: resnet34.tv_in1k, group: imagenet}
  resnet50:          {timm: resnet50.tv_in1k, group: imagenet}
  resnet101:         {timm: resnet101.tv_in1k, group: imagenet}
  resnet50-a1:       {timm: resnet50.a1_in1k, group: imagenet}
  densenet121:       {timm: densenet121.tv_in1k, group: imagenet}
  efficientnet-b0:   {timm: efficientnet_b0.ra_in1k, group: imagenet}
  deit-tiny:         {timm: deit_tiny_patch16_224.fb_in1k, group: imagenet}
  deit-small:        {timm: deit_small_patch16_224.fb_in1k, group: imagenet}
  vit-b32:           {timm: vit_base_patch32_224.augreg_in1k, group: imagenet}
  vit-b16:           {timm: vit_base_patch16_224.augreg_in1k, group: imagenet}
  swin-tiny:         {timm: swin_tiny_patch4_window7_224.ms_in1k, group: imagenet}
  convnext-tiny:     {timm: convnext_tiny.fb_in1k, group: imagenet}
  convnext-base:     {timm: convnext_base.fb_in1k, group: imagenet}

  # Held out: trained on ImageNet-21k, then fine-tuned on ImageNet-1k.
  in21k-vit-b16:  {timm: vit_base_patch16_224.augreg_in21k_ft_in1k, group: imagenet-21k}
  in21k-vit-s16:  {timm: vit_small_patch16_224.augreg_in21k_ft_in1k, group: imagenet-21k}
  in21k-convnext: {timm: convnext_tiny.fb_in22k_ft_in1k, group: imagenet-21k}

  # Held out: trained on YFCC100M with an ImageNet model's labels, then fine-tuned on ImageNet-1k.
  ssl-resnet18: {timm: resnet18.fb_ssl_yfcc100m_ft_in1k, group: yfcc-ssl}
  ssl-resnet50: {timm: resnet50.fb_ssl_yfcc100m_ft_in1k, group: yfcc-ssl}
  ssl-resnext:  {timm: resnext50_32x4d.fb_ssl_yfcc100m_ft_in1k, group: yfcc-ssl}

  # Held out: CLIP on LAION-2B, then fine-tuned on ImageNet-1k.
  l2b-ft-b32: {timm: vit_base_patch32_clip_224.laion2b_ft_in1k, group: laion-2b-ft}
  l2b-ft-b16: {timm: vit_base_patch16_clip_224.laion2b_ft_in1k, group: laion-2b-ft}
  l2b-ft-l14: {timm: vit_large_patch14_clip_224.laion2b_ft_in1k, group: laion-2b-ft}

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
  imagenet:
    id: [imagenet]
    ood: [v2, r, sketch, objectnet]
    baseline: [imagenet]
    min_accuracy: {imagenet: 5}  # in percent; weaker models are left out

inference:
  # A job evaluates four models on the five sets. On SLURM it asks for 20 times `resources.runtime`,
  # which is 20 hours by default.
  pack: 20

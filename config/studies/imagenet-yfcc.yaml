# ImageNet and YFCC, after Shi et al., NeurIPS 2023. Make the manifest with
#   effrob label yfcc100m_dataset.bz2 --out data/yfcc/manifest.parquet
# and download it with img2dataset, as docs/laion.md does for LAION.
#
# Public checkpoints cannot repeat the paper's tables. open_clip has only two YFCC models and none
# trained on a mixture, so the slope for YFCC accuracy depends on two models. Those two may also have
# trained on the very images of your YFCC test set. Before you publish, add checkpoints of your own,
# trained without the ids in manifest.exclude.txt.
#
# Edit the data paths, run `effrob check`, then `effrob run --cores N`.

testsets:
  imagenet:  {preset: imagenet-val, path: data/imagenet}
  yfcc:
    path: data/yfcc/images  # steps 3 to 5 of docs/laion.md make data/yfcc
    captions: {manifest: data/yfcc/manifest.parquet, per_class: 50}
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

  # Zero-shot, trained on a 15-million-image subset of YFCC100M.
  yfcc-rn50:  {open_clip: RN50, pretrained: yfcc15m, group: yfcc}
  yfcc-rn101: {open_clip: RN101, pretrained: yfcc15m, group: yfcc}

  # Your own checkpoints. Remove the #, and add any new group to `baseline`.
  # own-yfcc: {open_clip: ViT-B-32, checkpoint: "runs/yfcc/*.pt", group: yfcc}
  # own-mixed: {open_clip: ViT-B-32, checkpoint: "runs/mixed/*.pt", group: imagenet+yfcc}

  # Held out: trained on YFCC100M with an ImageNet model's labels, then fine-tuned on ImageNet-1k.
  ssl-resnet18: {timm: resnet18.fb_ssl_yfcc100m_ft_in1k, group: yfcc-ssl}
  ssl-resnet50: {timm: resnet50.fb_ssl_yfcc100m_ft_in1k, group: yfcc-ssl}
  ssl-resnext:  {timm: resnext50_32x4d.fb_ssl_yfcc100m_ft_in1k, group: yfcc-ssl}

  # Held out: zero-shot, trained on OpenAI's private image-text pairs.
  openai-rn50: {open_clip: RN50, pretrained: openai, group: openai}
  openai-b32:  {open_clip: ViT-B-32, pretrained: openai, group: openai}
  openai-b16:  {open_clip: ViT-B-16, pretrained: openai, group: openai}
  openai-l14:  {open_clip: ViT-L-14, pretrained: openai, group: openai}

  # Held out: zero-shot, trained on Conceptual 12M. A single model is only judged on its own.
  cc12m-rn50: {open_clip: RN50, pretrained: cc12m, group: cc12m}

  # Held out: zero-shot, trained on LAION-2B.
  l2b-b32: {open_clip: ViT-B-32, pretrained: laion2b_s34b_b79k, group: laion-2b}
  l2b-b16: {open_clip: ViT-B-16, pretrained: laion2b_s34b_b88k, group: laion-2b}
  l2b-l14: {open_clip: ViT-L-14, pretrained: laion2b_s32b_b82k, group: laion-2b}

studies:
  yfcc:
    id: [imagenet, yfcc]
    ood: [v2, r, sketch, objectnet]
    baseline: [imagenet, yfcc]
    min_accuracy: {imagenet: 5}  # in percent; weaker models are left out

inference:
  # A job evaluates four models on the six sets. On SLURM it asks for 24 times `resources.runtime`,
  # which is 24 hours by default.
  pack: 24

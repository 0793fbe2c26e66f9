# ImageNet and LAION, after Shi et al., NeurIPS 2023. docs/laion.md goes through it step by step.
#
# Public checkpoints cannot repeat the paper's tables. None that timm or open_clip registers was
# trained on a mixture of the two sets, and the LAION models may have trained on the very images of
# your LAION test set. For both, add checkpoints of your own, trained without the ids in
# manifest.exclude.txt.
#
# Edit the data paths, run `effrob check`, then `effrob run --cores N`.

testsets:
  imagenet:  {preset: imagenet-val, path: data/imagenet}
  laion:
    path: data/laion/images  # steps 3 to 5 of docs/laion.md make data/laion
    captions: {manifest: data/laion/manifest.parquet, per_class: 50}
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

  # Zero-shot, trained on LAION-400M.
  l400m-b32:      {open_clip: ViT-B-32, pretrained: laion400m_e32, group: laion-400m}
  l400m-b16:      {open_clip: ViT-B-16, pretrained: laion400m_e32, group: laion-400m}
  l400m-b16-plus: {open_clip: ViT-B-16-plus-240, pretrained: laion400m_e32, group: laion-400m}
  l400m-l14:      {open_clip: ViT-L-14, pretrained: laion400m_e32, group: laion-400m}
  l400m-convnext: {open_clip: convnext_base, pretrained: laion400m_s13b_b51k, group: laion-400m}

  # Zero-shot, trained on LAION-2B.
  l2b-b32:      {open_clip: ViT-B-32, pretrained: laion2b_s34b_b79k, group: laion-2b}
  l2b-b16:      {open_clip: ViT-B-16, pretrained: laion2b_s34b_b88k, group: laion-2b}
  l2b-b32-e16:  {open_clip: ViT-B-32, pretrained: laion2b_e16, group: laion-2b}
  l2b-l14:      {open_clip: ViT-L-14, pretrained: laion2b_s32b_b82k, group: laion-2b}
  l2b-convnext: {open_clip: convnext_base_w, pretrained: laion2b_s13b_b82k, group: laion-2b}

  # Your own checkpoints. Remove the #, and add any new group to `baseline`.
  # own-laion: {open_clip: ViT-B-32, checkpoint: "runs/laion/*.pt", group: laion}
  # own-mixed: {open_clip: ViT-B-32, checkpoint: "runs/mixed/*.pt", group: imagenet+laion}

  # Held out: CLIP on LAION-2B, then fine-tuned on ImageNet-1k.
  l2b-ft-b32: {timm: vit_base_patch32_clip_224.laion2b_ft_in1k, group: laion-2b-ft}
  l2b-ft-b16: {timm: vit_base_patch16_clip_224.laion2b_ft_in1k, group: laion-2b-ft}
  l2b-ft-l14: {timm: vit_large_patch14_clip_224.laion2b_ft_in1k, group: laion-2b-ft}

  # Held out: zero-shot, trained on OpenAI's private image-text pairs.
  openai-rn50: {open_clip: RN50, pretrained: openai, group: openai}
  openai-b32:  {open_clip: ViT-B-32, pretrained: openai, group: openai}
  openai-b16:  {open_clip: ViT-B-16, pretrained: openai, group: openai}
  openai-l14:  {open_clip: ViT-L-14, pretrained: openai, group: openai}

  # Held out: zero-shot, trained on DataComp-1B.
  datacomp-b16: {open_clip: ViT-B-16, pretrained: datacomp_xl_s13b_b90k, group: datacomp}
  datacomp-b32: {open_clip: ViT-B-32, pretrained: datacomp_xl_s13b_b90k, group: datacomp}
  datacomp-l14: {open_clip: ViT-L-14, pretrained: datacomp_xl_s13b_b90k, group: datacomp}

  # Held out: zero-shot, trained on a 15-million-image subset of YFCC100M. Only these two are
  # public, which is too few to test the group, so each is judged on its own.
  yfcc-rn50:  {open_clip: RN50, pretrained: yfcc15m, group: yfcc}
  yfcc-rn101: {open_clip: RN101, pretrained: yfcc15m, group: yfcc}

studies:
  laion:
    id: [imagenet, laion]
    ood: [v2, r, sketch, objectnet]
    baseline: [imagenet, laion-400m, laion-2b]
    min_accuracy: {imagenet: 5}  # in percent; weaker models are left out

inference:
  # A job evaluates four models on the six sets. On SLURM it asks for 24 times `resources.runtime`,
  # which is 24 hours by default.
  pack: 24

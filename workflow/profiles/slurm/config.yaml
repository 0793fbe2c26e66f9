# Account, partition, GPU type, memory and time are in the study's config, under `resources`.
executor: slurm
jobs: 100
local-cores: 4
retries: 2
latency-wait: 60
# sacct hangs on clusters without accounting.
slurm-status-command: squeue
slurm-jobname-prefix: effrob
set-resources:
  train:
    gpu: 1
  infer:
    gpu: 1
  infer_pack:
    gpu: 1

# As in the default profile, which this one replaces.
keep-going: true
rerun-triggers: mtime
ignore-incomplete: true
drop-metadata: true
nolock: true
scheduler: greedy

rule train:
    """Train models of a zoo. Their folders are no output, so that a stopped job can resume."""
    input:
        indexes_and_weights=flow.train_inputs,
    output:
        done=touch(flow.marker("train", "{pack}")),
    log:
        "results/logs/train/{pack}.log",
    threads: flow.train_job.threads
    resources:
        **flow.train_job.resources,
        gpu=0,
    params:
        job=flow.job,
    shell:
        "{params.job:q} train {wildcards.pack} --threads {threads} --gpus {resources.gpu}"
        " >{log:q} 2>&1"

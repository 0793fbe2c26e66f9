ruleorder: unpack > infer


rule infer:
    """Evaluate one model on one test set."""
    input:
        index_and_weights=flow.pair_inputs,
    output:
        # update() keeps a shard that a job of a killed run has finished meanwhile.
        shard=update("results/shards/{pair}.parquet"),
    log:
        "results/logs/infer/{pair}.log",
    threads: flow.pair_job.threads
    resources:
        **flow.pair_job.resources,
        gpu=0,
    params:
        job=flow.job,
    shell:
        "{params.job:q} infer {output.shard:q} --threads {threads} --gpus {resources.gpu}"
        " >>{log:q} 2>&1"


rule infer_pack:
    """Evaluate several pairs in one process. A rule's outputs are fixed, so it outputs a marker."""
    input:
        indexes_and_weights=flow.pack_inputs,
    output:
        done=touch(flow.marker("pack", "{pack}")),
    log:
        "results/logs/pack/{pack}.log",
    threads: flow.pack_job.threads
    resources:
        **flow.pack_job.resources,
        gpu=0,
    params:
        job=flow.job,
    shell:
        "{params.job:q} pack {wildcards.pack} --threads {threads} --gpus {resources.gpu}"
        " >{log:q} 2>&1"


rule unpack:
    """Wait for the pack that writes a shard, for a rule that asks for that shard itself."""
    input:
        done=flow.pack_of,
    output:
        shard=update("results/shards/{pair}.parquet"),
    log:
        "results/logs/unpack/{pair}.log",
    wildcard_constraints:
        pair=flow.packed_pairs,
    localrule: True
    shell:
        "ls {output.shard:q} >{log:q} 2>&1"

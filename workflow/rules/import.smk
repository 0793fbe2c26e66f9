ruleorder: unpack > import_pair > infer


rule import_pack:
    """Turn up to 100 files of predictions into shards."""
    input:
        indexes_and_files=flow.import_inputs,
    output:
        done=touch(flow.marker("import", "{pack}")),
    log:
        "results/logs/import/{pack}.log",
    resources:
        **flow.cpu_job.resources,
    params:
        job=flow.job,
    shell:
        "{params.job:q} import-pack {wildcards.pack} >{log:q} 2>&1"


rule import_pair:
    """Import one file of predictions again. It runs only when forced, and needs no GPU."""
    input:
        index_and_file=flow.pair_inputs,
    output:
        shard=update("results/shards/{pair}.parquet"),
    log:
        "results/logs/infer/{pair}.log",
    wildcard_constraints:
        pair=flow.imported_pairs,
    localrule: True
    params:
        job=flow.job,
    shell:
        "{params.job:q} import-pair {output.shard:q} >{log:q} 2>&1"

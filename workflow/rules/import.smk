ruleorder: unpack > import_pair > infer


rule import_pack:
    """Turn files of predictions into shards, many to a process."""
    input:
        indexes_and_files=flow.import_inputs,
    output:
        receipt=flow.receipt("import", "{pack}"),
    log:
        "results/logs/import/{pack}.log",
    resources:
        **flow.cpu_job.resources,
    params:
        job=flow.job,
    shell:
        "{params.job:q} import-pack {wildcards.pack} >{log:q} 2>&1"


rule import_pair:
    """Stand for a finished import in the graph. It runs only when forced, and never on a GPU."""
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

rule fetch:
    """Download one model's weights and tokenizer. Compute nodes may be offline."""
    input:
        flow.no_inputs,
    output:
        # update() keeps the revision that an earlier download has pinned.
        update("results/models/downloads/{download}.json"),
    log:
        "results/logs/fetch/{download}.log",
    localrule: True
    params:
        job=flow.job,
    shell:
        "{params.job:q} fetch -- {wildcards.download:q} >{log:q} 2>&1"


rule label:
    """Label a test set from its captions."""
    input:
        flow.no_inputs,
    output:
        index=update("results/labels/{recipe}/index.parquet"),
    log:
        "results/logs/label/{recipe}.log",
    threads: flow.cpu_job.threads
    resources:
        **flow.cpu_job.resources,
    params:
        job=flow.job,
    shell:
        "{params.job:q} label {wildcards.recipe:q} --threads {threads} >{log:q} 2>&1"


rule cache_pixels:
    """Decode a test set once, for each geometry that several models share."""
    input:
        index=flow.set_index,
    output:
        done=touch(flow.marker("cache", "{testset}")),
    log:
        "results/logs/cache/{testset}.log",
    threads: flow.cpu_job.threads
    resources:
        **flow.cpu_job.resources,
    params:
        job=flow.job,
    shell:
        "{params.job:q} cache {wildcards.testset:q} --threads {threads} >{log:q} 2>&1"


rule find_near_duplicates:
    """Hash the images that are new, and search the sets for copies of each test set's images."""
    input:
        indexes=flow.searched_indexes,
    output:
        "results/searches/{searches}.json",
    log:
        "results/logs/search/{searches}.log",
    threads: flow.cpu_job.threads
    resources:
        **flow.cpu_job.resources,
    params:
        job=flow.job,
    shell:
        "{params.job:q} search {wildcards.searches:q} --threads {threads} >{log:q} 2>&1"

rule list_inputs:
    """List what the tables or a study are made from, and mark the outputs of the last list."""
    output:
        "results/.state/editions/{edition}/{digest}/inputs.json",
    log:
        "results/logs/inputs/{edition}.{digest}.log",
    localrule: True
    params:
        job=flow.job,
    shell:
        "{params.job:q} inputs {wildcards.edition:q} >{log:q} 2>&1"


rule tables:
    """Tabulate every pair on its test set's own classes."""
    input:
        shards=flow.shards,
        indexes=flow.indexes,
        listed=flow.input_list,
    output:
        report("results/accuracy.csv", category="Accuracy"),
        "results/accuracy.parquet",
        "results/per_class.parquet",
        "results/pairs.csv",
        "results/warnings.txt",
        "results/index.html",
    log:
        "results/logs/tables/accuracy.log",
    resources:
        **flow.cpu_job.resources,
    params:
        job=flow.job,
    shell:
        "{params.job:q} tables >{log:q} 2>&1"


rule study:
    """Fit one study's baselines, and write its tables, its report and its figures."""
    input:
        shards=flow.shards,
        indexes=flow.indexes,
        listed=flow.input_list,
    output:
        report("results/studies/{study}/report.html", category="{study}"),
        report("results/studies/{study}/accuracy.csv", category="{study}"),
        report("results/studies/{study}/fits.csv", category="{study}"),
        report("results/studies/{study}/robustness.csv", category="{study}"),
        report("results/studies/{study}/contrasts.csv", category="{study}"),
        "results/studies/{study}/fit.json",
        "results/studies/{study}/summary.txt",
    log:
        "results/logs/study/{study}.log",
    resources:
        **flow.cpu_job.resources,
    params:
        job=flow.job,
    shell:
        "{params.job:q} study {wildcards.study:q} >{log:q} 2>&1"

rule list_inputs:
    """Mark a folder's outputs as outdated, and note in its manifest what the new ones come from."""
    output:
        manifest=update("results/{folder}.manifest"),
    log:
        "results/logs/inputs/{folder}inputs.log",
    wildcard_constraints:
        folder="(?:studies/[^/]+/)?",
    localrule: True
    params:
        job=flow.job,
    shell:
        "{params.job:q} inputs {output.manifest:q} >{log:q} 2>&1"


rule tables:
    """Tabulate every pair on its test set's own classes."""
    input:
        shards=flow.shards,
        indexes=flow.indexes,
        near_duplicates=flow.near_duplicates,
        manifest=flow.manifest,
    output:
        report("results/accuracy.csv", category="Accuracy"),
        "results/accuracy.parquet",
        "results/per_class.parquet",
        "results/pairs.csv",
        "results/near_duplicates.csv",
        "results/warnings.txt",
        "results/index.html",
    log:
        "results/logs/tables/accuracy.log",
    resources:
        **flow.cpu_job.resources,
    params:
        job=flow.job,
    shell:
        "{params.job:q} publish {input.manifest:q} >{log:q} 2>&1"


rule study:
    """Fit one study's baselines, and write its tables, its report and its figures."""
    input:
        shards=flow.shards,
        indexes=flow.indexes,
        near_duplicates=flow.near_duplicates,
        manifest=flow.manifest,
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
        "{params.job:q} publish {input.manifest:q} >{log:q} 2>&1"


rule other_output:
    """Wait for the job that writes a file, such as a figure, that not every config has."""
    input:
        flow.writer_of,
    output:
        update("results/{file}"),
    log:
        "results/logs/other_output/{file}.log",
    wildcard_constraints:
        file=flow.other_outputs,
    localrule: True
    shell:
        "ls {output:q} >{log:q} 2>&1 || {{ echo This config does not write {output:q}. >&2; exit 1; }}"

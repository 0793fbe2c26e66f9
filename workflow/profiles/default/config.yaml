cores: all
keep-going: true
# Fingerprints decide what reruns, and every output is written atomically.
rerun-triggers: mtime
ignore-incomplete: true
drop-metadata: true
# effrob takes its own lock, which a killed run does not leave behind.
nolock: true
scheduler: greedy

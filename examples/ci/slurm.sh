#!/bin/sh
# Proves `src` as a Slurm array of 16 shards, and merges them into report.html.
set -eu
rm -f shard-*.json
job=$(sbatch --parsable --array=1-16 --wrap \
    'warpvet prove src --cache-dir .warpvet-cache --shard $SLURM_ARRAY_TASK_ID/16 -o shard-$SLURM_ARRAY_TASK_ID.json')
sbatch --dependency="afterany:${job%%;*}" --wrap 'warpvet merge shard-*.json --format html -o report.html'

#!/usr/bin/env bash
# Saves the files of a release for saved_files_test.py. Usage: save.sh BINARY FOLDER, where FOLDER
# holds the target files and their sources. The files are kept as that build wrote them, except that
# the folder's absolute path is replaced by /project.
set -euo pipefail
binary=$(realpath "$1")
cd "$2"
# Exit status 1 means a finding, which most of these runs are meant to have.
kerncheck() { "$binary" "$@" --device cpu || [[ $? -eq 1 ]]; }

faulty=(racy.toml unfenced.toml drops_tail.toml loses_tags.toml)
kerncheck fuzz "${faulty[@]}" --seed 1 --runs 300 --fail-fast --out fuzz
"$binary" report fuzz --baseline known.toml --update-baseline --reason seeded --out scratch
kerncheck fuzz doubled.toml drops_tail.toml --seed 1 --runs 6 --corpus corpus --out scratch
kerncheck conform drops_tail.toml --cases '*/normal' --out conform
kerncheck verify --candidate functions.py:doubled --spec 'y = 2 * x' --shapes '[(3,)]' --dtype bf16 \
  --regimes normal,ramp --runs 4 --save-suite suite.npz --out verify
rm -rf scratch __pycache__ verify/targets ./*/{index.html,junit.xml,summary.md}
find . -name '*.json' -exec sed -i "s|$(pwd -P)|/project|g" {} +

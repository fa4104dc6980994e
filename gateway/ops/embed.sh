#!/usr/bin/env bash
# Prints the definition of FindAsset (assets.h) for the text files that are its arguments.
set -euo pipefail

echo '#include "gateway/ops/assets.h"'
echo 'std::string_view tickgate::gateway::FindAsset(std::string_view name) {'
for file in "$@"; do
  printf '  if (name == "%s") return R"asset(%s\n)asset";\n' "${file##*/}" "$(<"$file")"
done
echo '  return {};'
echo '}'

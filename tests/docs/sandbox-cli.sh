#!/bin/bash
# Stands for the command in the examples. It keeps them to containers of their own, and away from
# registries.
words=()
for word; do
    [[ $word != box ]] || word=$BOX
    words+=("$word")
    if [[ ! $labelled && $word =~ ^(run|create|mcp|doctor|gc)$ && ! ${words[*]} =~ help|snapshot ]]; then
        labelled=1
        words+=(--label "$LABEL")
        [[ $word == gc ]] || words+=(--pull never)
    fi
done
exec "$INSTALLED" "${words[@]}"

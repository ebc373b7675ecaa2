# shellcheck shell=sh
mkdir -p project/dist
echo built >project/dist/app

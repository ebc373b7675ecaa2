# shellcheck shell=sh
{ seq 45 && printf 'def login_handler():\n    retries = 1\n'; } | sandbox-cli write box app/main.py

# shellcheck shell=bash
wheels flag-gems==5.0.2 sqlalchemy==2.0.48 PyYAML

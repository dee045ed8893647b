#!/usr/bin/env bash
# Builds and audits the wheel for macOS on Arm. Nothing here can run it.
source "$(dirname "$0")/wheels.sh"

wheel=$(macos_wheel)
step "$(basename "$wheel") is built and audited, and has NOT been run"

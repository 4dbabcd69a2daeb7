"""Asks tshark what a user would see in Wireshark."""

import subprocess


def frames_matching(path, display_filter):
    """Fails if the filter does not parse."""
    command = ["tshark", "-n", "-r", path, "-Y", display_filter, "-T", "fields", "-e", "frame.number"]
    return [int(word) for word in subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()]

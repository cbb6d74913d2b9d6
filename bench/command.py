"""Runs the programs that are timed."""

import subprocess


def output_of(*command: object) -> str:
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, capture_output=True, text=True, check=False)
    except OSError as error:
        raise SystemExit(f"cannot run {words[0]}: {error.strerror}") from None
    if done.returncode:
        raise SystemExit(f"{done.stderr}{' '.join(words)}: failed with status {done.returncode}")
    return done.stdout

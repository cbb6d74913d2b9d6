"""python -m minnow is the command."""

from minnow_command import main

main()

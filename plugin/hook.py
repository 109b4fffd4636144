"""Runs the hooks from the plugin's folder, where the package is not installed."""

import sys
from os.path import abspath, dirname

sys.path.append(dirname(abspath(__file__)))

from afterword_hooks.__main__ import run

run()

# SPDX-License-Identifier: MIT
"""The interop tests, one file for each topic."""

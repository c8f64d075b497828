# SPDX-License-Identifier: MIT
"""What the interop tests, the benchmark, the stock tests and run-tests share.

The kernel selftests do not use it, because 'make intree' copies only them.
"""

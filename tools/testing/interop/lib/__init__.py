# SPDX-License-Identifier: MIT
"""What the interop tests share. A test file never imports from another one."""

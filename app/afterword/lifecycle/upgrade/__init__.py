"""Brings what revision 0008 stored in line with this release."""

"""The documents that the stages exchange (plan, run specification, report), and the values in them.

This package ships to the cluster in a wheel under another name, so it uses relative imports only and runs on
Python 3.10.
"""

"""Checks PyTorch's ops against themselves, on the sample arguments that PyTorch tests them with.

An op is correct by assumption, so a failure is a wrong trace, too tight a bound, or a bug in
PyTorch. The same op with a result that is 1% off shows that a pass means something.
"""

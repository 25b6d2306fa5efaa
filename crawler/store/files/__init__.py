"""Where files are kept: the data folder on a disk, or a bucket in S3.

Both stand behind one `interface`. A file is either whole or absent, whenever the process dies.
"""

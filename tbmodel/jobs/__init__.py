"""The queue of training jobs started from a page, and the worker process that runs one."""

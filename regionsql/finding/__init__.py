"""Filling layers of objects: by a detector, from annotations, or one by one."""

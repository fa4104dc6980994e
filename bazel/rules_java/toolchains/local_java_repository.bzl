"""No Java is built."""

def local_java_repository(**_kwargs):
    pass

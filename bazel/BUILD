load("@rules_cc//cc:defs.bzl", "cc_library")

# Compiled as a library, so that it gets the flags of the files that will use it.
cc_library(
    name = "libraries",
    srcs = ["libraries.cc"],
    copts = ["-xc++-header"],
    tags = ["manual"],
)

filegroup(
    name = "libraries_output",
    srcs = [":libraries"],
    output_group = "compilation_outputs",
    tags = ["manual"],
)

genrule(
    name = "precompiled",
    srcs = [":libraries_output"],
    outs = ["libraries.h.gch"],
    cmd = "cp $< $@",
    tags = [
        "manual",
        "no-cache",
    ],
)

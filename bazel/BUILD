load("@rules_cc//cc:defs.bzl", "cc_library")

# The precompiled headers, and their flags. tools/env.sh says which files get which.
HEADERS = {
    "libraries": [],
    "test_libraries": [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
}

# Compiled as libraries, so that they get the flags of the files that will use them.
[cc_library(
    name = name,
    srcs = ["libraries.cc"],
    copts = ["-xc++-header"] + flags,
    tags = [
        "manual",
        "no-cache",
    ],
) for name, flags in HEADERS.items()]

[filegroup(
    name = name + "_output",
    srcs = [name],
    output_group = "compilation_outputs",
    tags = ["manual"],
) for name in HEADERS]

[genrule(
    name = name + "_precompiled",
    srcs = [name + "_output"],
    outs = [name + ".h.gch"],
    cmd = "cp $< $@",
    tags = [
        "manual",
        "no-cache",
    ],
) for name in HEADERS]

load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "state",
    srcs = [
        "bookmark.cc",
        "folder.cc",
        "follower.cc",
        "memory.cc",
        "sorted_file.cc",
        "store.cc",
    ],
    hdrs = [
        "bookmark.h",
        "bytes.h",
        "folder.h",
        "follower.h",
        "memory.h",
        "sorted_file.h",
        "store.h",
    ],
    visibility = [
        "//bench:__subpackages__",
        "//cli:__subpackages__",
        "//examples:__subpackages__",
        "//gateway:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:clock",
        "//base:mutex",
        "//kafka",
        "//kafka:config",
        "//kafka:record",
        "@conda//:absl",
        "@conda//:rocksdb",
    ],
)

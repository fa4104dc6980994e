load("@rules_cc//cc:defs.bzl", "cc_library")

# Nothing under this folder does I/O or uses gRPC or absl::Mutex, so that TSan can check all of it.
cc_library(
    name = "resources",
    hdrs = ["resources.h"],
    visibility = [
        "//dispatch:__subpackages__",
        "//gateway:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = ["//base:clock"],
)

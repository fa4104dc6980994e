load("@rules_cc//cc:defs.bzl", "cc_test")

exports_files(
    ["tsan.supp"],
    visibility = ["//tests/gateway:__subpackages__"],
)

cc_test(
    name = "simulation_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    data = ["tsan.supp"],
    deps = [
        "//dispatch/lanes",
        "//dispatch/sources",
        "//gateway/calls",
        "//gateway/planning",
        "@conda//:absl",
        "@conda//:gtest",
        "@conda//:zlib",
    ],
)

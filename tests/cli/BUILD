load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "cli_test",
    size = "small",
    srcs = ["cli_test.cc"],
    deps = [
        "//cli:command_line",
        "//cli:output",
        "//cli:replay_pacer",
        "//cli:selection",
        "//cli:terminal",
        "@conda//:absl",
        "@conda//:gtest",
        "@conda//:protobuf",
    ],
)

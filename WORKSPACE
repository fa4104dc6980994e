workspace(name = "tickgate")

load("//bazel:conda.bzl", "conda_libraries")

local_repository(
    name = "rules_cc",
    path = "bazel/rules_cc",
)

conda_libraries(name = "conda")

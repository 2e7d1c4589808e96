# shellcheck shell=bash
# Sourced by the other scripts. Moves to the project's root, and puts a .NET 10 SDK on PATH, installing one if need be.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
tools=${XDG_CACHE_HOME:-$HOME/.cache}/etp-tools
export DOTNET_CLI_TELEMETRY_OPTOUT=1 TESTINGPLATFORM_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1
export DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1

has_sdk() {
    [[ $("$1" --list-sdks 2>/dev/null) =~ (^|$'\n')10\. ]]
}

install_sdk() {
    echo "Installing the .NET 10 SDK in $tools" >&2
    mkdir -p "$tools"
    if command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$tools/sdk" --channel conda-forge dotnet-sdk=10.0.401
        micromamba install --quiet --yes --prefix "$tools/sdk" --channel conda-forge --no-deps dotnet-aspnetcore=10.0.0
    else
        curl --fail --silent --show-error --location --output "$tools/dotnet-install.sh" https://dot.net/v1/dotnet-install.sh
        bash "$tools/dotnet-install.sh" --channel 10.0 --install-dir "$tools/sdk/lib/dotnet"
    fi
}

# One test runs on the .NET 8 SDK, which stays off PATH.
provide_sdk_8() {
    export DOTNET_8_ROOT=${DOTNET_8_ROOT:-$tools/sdk8/lib/dotnet}
    if [[ $(uname) != Linux || -d $DOTNET_8_ROOT/sdk ]]; then
        return
    fi
    echo "Installing the .NET 8 SDK in $tools" >&2
    mkdir -p "$tools"
    if command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$tools/sdk8" --channel conda-forge dotnet-sdk=8.0.408
    else
        curl --fail --silent --show-error --location --output "$tools/dotnet-install.sh" https://dot.net/v1/dotnet-install.sh
        bash "$tools/dotnet-install.sh" --channel 8.0 --install-dir "$DOTNET_8_ROOT"
    fi
}

# The tests of `etp watch` need a terminal, and run on Linux.
provide_tmux() {
    PATH=$PATH:$tools/tmux/bin
    if [[ $(uname) != Linux ]] || command -v tmux >/dev/null; then
        return
    fi
    if command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$tools/tmux" --channel conda-forge tmux
    else
        local root=()
        ((EUID == 0)) || root=(sudo)
        "${root[@]}" apt-get update --quiet
        "${root[@]}" apt-get install --quiet --yes --no-install-recommends tmux
    fi
}

# The tests of cloud stores start MinIO and Azurite on loopback, on Linux.
provide_store_servers() {
    PATH=$PATH:$tools/minio/bin:$tools/node/bin:$tools/azurite/node_modules/.bin
    if [[ $(uname) != Linux ]] || hash minio azurite-blob 2>/dev/null; then
        return
    fi
    if ! command -v micromamba >/dev/null; then
        echo "warning: two tests will fail; install micromamba, or put minio and azurite-blob on PATH" >&2
        return
    fi
    echo "Installing MinIO and Azurite in $tools" >&2
    command -v minio >/dev/null || micromamba create --quiet --yes --prefix "$tools/minio" --channel conda-forge minio-server
    command -v npm >/dev/null || micromamba create --quiet --yes --prefix "$tools/node" --channel conda-forge nodejs
    npm install --prefix "$tools/azurite" --silent --no-audit --no-fund --ignore-scripts azurite@3.35.0
}

for program in git cargo; do
    if ! command -v "$program" >/dev/null; then
        echo "error: $program is not on PATH; install git, and Rust from https://rustup.rs" >&2
        exit 1
    fi
done

if ! has_sdk dotnet; then
    if ! has_sdk "${DOTNET_ROOT:-}/dotnet"; then
        export DOTNET_ROOT=$tools/sdk/lib/dotnet
        has_sdk "$DOTNET_ROOT/dotnet" || install_sdk
    fi
    export PATH=$DOTNET_ROOT:$PATH
fi

# A folder of packages beside the project stands in for nuget.org.
if [[ -d ../shared/nuget ]]; then
    RestoreSources=$(cd ../shared/nuget && pwd)
    export RestoreSources NuGetAudit=false NUGET_CERT_REVOCATION_MODE=offline DOTNET_NUGET_SIGNATURE_VERIFICATION=false
fi

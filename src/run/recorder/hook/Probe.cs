using System;
using System.Runtime.InteropServices;

namespace Etp;

/// <summary>src/formats/probes.rs says what these mean.</summary>
[Flags]
internal enum Role
{
    Keeps = 1,
    Delegate = 2,
    Owns = 4,
    OwnsIfFree = 8,
    Test = 16,
    ByClass = 32,
    Flows = 64,
    ReturnsTask = 128,
    OutlivesReturn = 256,
    InThis = 512,
    Makes = 1024,
    ByMaker = 2048,
}

[StructLayout(LayoutKind.Sequential)]
internal readonly struct Probe
{
    public readonly Role Role;
    public readonly int Creator;
    public readonly int BoxedAs;

    public bool Has(Role role) => (Role & role) != 0;
}

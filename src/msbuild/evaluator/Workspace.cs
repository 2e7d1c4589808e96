using System;
using System.IO;

namespace Etp;

/// <summary>Tells whose a path is, and writes it as etp does.</summary>
internal sealed record Workspace(string Folder, string RepositoryRoot, string DotnetRoot)
{
    public static readonly StringComparison PathCase =
        OperatingSystem.IsLinux() ? StringComparison.Ordinal : StringComparison.OrdinalIgnoreCase;

    public static string Resolve(string folder, string path) =>
        Path.GetFullPath(Path.Combine(folder, path.Trim().Replace('\\', '/').Replace('\0', '_')));

    /// <summary>The evaluator's own folder counts as a part of the SDK.</summary>
    public bool InSdk(string path) => IsUnder(DotnetRoot, path) || path.StartsWith(AppContext.BaseDirectory, PathCase);

    public bool InRepository(string path) => IsUnder(RepositoryRoot, path) && !InSdk(path);

    /// <summary>A wildcard keeps its final slash, with which it matches no file.</summary>
    public string Relative(string path) =>
        Path.GetRelativePath(Folder, path.Contains('*') ? path : Path.TrimEndingDirectorySeparator(path))
            .Replace('\\', '/');

    private static bool IsUnder(string folder, string path) =>
        path.StartsWith(folder, PathCase) && (path.Length == folder.Length || path[folder.Length] is '/' or '\\');
}

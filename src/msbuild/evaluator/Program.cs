using System;
using System.IO;
using System.Runtime.Loader;

namespace Etp;

/// <summary>
/// Evaluates projects with the MSBuild of one SDK. Takes the SDK's folder, a request file and a job, and prints lines
/// of JSON. It keeps to C# 10, which every SDK that etp works with can compile.
/// </summary>
internal static class Program
{
    private static void Main(string[] args)
    {
        AssemblyLoadContext.Default.Resolving += (context, name) =>
        {
            var path = Path.Combine(args[0], name.Name + ".dll");
            return File.Exists(path) ? context.LoadFromAssemblyPath(path) : null;
        };
        using var output = Console.OpenStandardOutput();
        Action<string, Stream> job = args[2] == "shared-outputs" ? SharedOutputs.Run : Evaluator.Run;
        job(args[1], output);
    }
}

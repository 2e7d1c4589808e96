using System;
using Etp;

/// <summary>The runtime calls this before <c>Main</c>, since <c>DOTNET_STARTUP_HOOKS</c> names the assembly.</summary>
internal static class StartupHook
{
    public static void Initialize()
    {
        try
        {
            Profiler.Connect();
        }
        catch (Exception)
        {
            // The tests then run without a trace. An exception here would end their process.
        }
    }
}

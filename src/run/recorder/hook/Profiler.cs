using System;
using System.IO;
using System.Runtime.InteropServices;

namespace Etp;

/// <summary>The connection to the profiler, which puts the probes into methods.</summary>
internal static unsafe class Profiler
{
    const string Library = "etp_profiler";
    const string PlanVariable = "ETP_PROBES";
    const string HooksVariable = "DOTNET_STARTUP_HOOKS";

    public static int MethodCount;
    public static Probe* Probes;
    static string folder = "";

    public static void Connect()
    {
        MethodCount = etp_method_count();
        if (MethodCount < 0)
        {
            return;
        }
        folder = Path.GetDirectoryName(Environment.GetEnvironmentVariable(PlanVariable))!;
        Calls.Start();
        Observer.Start();
        AppDomain.CurrentDomain.ProcessExit += (_, _) => Finish();
        Probes = etp_connect(&Calls.Hit, &Calls.Enter, &Calls.Exit, &Observer.Observe);
    }

    /// <summary>Once tests begin, any process that they start is theirs and must not be recorded.</summary>
    public static void HideFromChildren()
    {
        foreach (var name in new[] { PlanVariable, "CORECLR_ENABLE_PROFILING", "CORECLR_PROFILER", "CORECLR_PROFILER_PATH" })
        {
            Environment.SetEnvironmentVariable(name, null);
        }
        // etp puts its own hook first.
        var hooks = (Environment.GetEnvironmentVariable(HooksVariable) ?? "").Split(new[] { Path.PathSeparator }, 2);
        Environment.SetEnvironmentVariable(HooksVariable, hooks.Length > 1 ? hooks[1] : null);
    }

    static void Finish()
    {
        Observer.IsPaused = true;
        if (etp_has_whole_trace() == 0)
        {
            return;
        }
        for (var index = 0; etp_early_method(index) is var method and >= 0; index++)
        {
            Scope.Framework.Add(method);
        }
        Activity.Finish();
        try
        {
            TraceFile.Write(Path.Combine(folder, etp_process_id() + ".trace"));
        }
        catch (Exception)
        {
            // etp takes a file that is cut short for no trace at all.
        }
    }

    [DllImport(Library)]
    static extern Probe* etp_connect(
        delegate*<int, void> hit,
        delegate*<object?, int, void> enter,
        delegate*<object?, int, void> exit,
        delegate*<object?, object?, object?, int, int, void> observe);

    [DllImport(Library)]
    static extern int etp_method_count();

    [DllImport(Library)]
    static extern int etp_early_method(int index);

    [DllImport(Library)]
    static extern int etp_has_whole_trace();

    [DllImport(Library)]
    static extern uint etp_process_id();
}

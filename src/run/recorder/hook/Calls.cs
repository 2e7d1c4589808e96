using System;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Etp;

/// <summary>What the probes in the repository's methods call.</summary>
internal static unsafe class Calls
{
    // .NET Standard has no name for AggressiveOptimization.
    const MethodImplOptions Optimized = (MethodImplOptions)512;

    // Changing the execution context allocates, so a method that shows no sign of other threads does so only at first.
    const int FlowingEntries = 200;

    // Exceptions leave frames behind, and some frameworks run one test after another in the same context.
    const int MostNestedScopes = 16;

    static readonly AsyncLocal<Frame?> Flowing = new(change => current = flowing = change.CurrentValue);

    // The test or set-up that made each object which can keep results, unless it made it for others to use too.
    static readonly ConditionalWeakTable<object, Scope> Makers = new();

    // Reading these is several times as fast as reading the execution context.
    [ThreadStatic] static Frame? current;
    [ThreadStatic] static Frame? flowing;

    public static Frame Current => current ?? Frame.Stray;

    public static void Start() => Flowing.Value = Frame.Framework;

    [MethodImpl(Optimized)]
    public static void Hit(int method)
    {
        // A hot loop passes here for each call in it, so all else is left to a method of its own.
        if (current is not { } frame || !frame.HasNoted(method))
        {
            Note(method);
        }
    }

    [MethodImpl(Optimized | MethodImplOptions.NoInlining)]
    static void Note(int method)
    {
        var frame = Current;
        frame.Note(method);
        // A worker keeps the context of the test that started it, and may now be serving another.
        if (frame.Activity is { HasEnded: true } ended)
        {
            ended.Scope.HasRunLate = true;
            Scope.Stray.Add(method);
        }
    }

    [MethodImpl(Optimized)]
    public static void Enter(object? instance, int method)
    {
        var probe = Profiler.Probes[method];
        var frame = Current;
        if (probe.Has(Role.Makes) && frame.IsOfOneClass && !Makers.TryGetValue(instance!, out _))
        {
            Makers.Add(instance!, frame.Scopes[0]);
        }
        if (probe.Has(Role.Owns) || probe.Has(Role.OwnsIfFree) && frame.IsFree)
        {
            Flowing.Value = Owning(frame, probe.Has(Role.ByClass) ? instance : null, method, probe);
        }
        else if ((KeptFor(frame, instance, probe) ?? frame.ScopeOf(method)?.Class) is { } className)
        {
            var inner = frame.Keeping(method, className);
            if (className != "")
            {
                frame.Borrow(inner.ScopeOf(method, className)!);
            }
            current = inner;
            if (inner.Opened is { } scope && (probe.Has(Role.Flows) || scope.Entries < FlowingEntries))
            {
                scope.Entries++;
                Flowing.Value = inner;
            }
        }
        else if (probe.Has(Role.Flows) && current != flowing)
        {
            Flowing.Value = current;
        }
        Hit(method);
    }

    /// <summary>Not called if the method throws. Its frame then stays until one further out ends, which only credits more.</summary>
    [MethodImpl(Optimized)]
    public static void Exit(object? task, int method)
    {
        var frame = current;
        var hasFlowed = false;
        for (; frame != null; frame = frame.Parent)
        {
            hasFlowed |= frame == flowing;
            if (frame.Method == method)
            {
                break;
            }
        }
        if (frame is null)
        {
            return;
        }
        if (hasFlowed)
        {
            Flowing.Value = frame.Parent;
        }
        current = frame.Parent;
        if (frame.Activity != frame.Parent!.Activity && !Profiler.Probes[method].Has(Role.OutlivesReturn))
        {
            frame.Activity!.Return(task);
        }
    }

    /// <summary>The class of the scope that this call opens, which is mostly empty. Null if it leaves nothing for another test.</summary>
    static string? KeptFor(Frame frame, object? instance, Probe probe)
    {
        var owner = frame.Scopes[0];
        if (probe.Has(Role.Delegate))
        {
            return !owner.Has(probe.Creator) || Scope.Kept.Has(probe.Creator) ? "" : null;
        }
        if (probe.Has(Role.InThis | Role.ByMaker) && instance is not null && Makers.TryGetValue(instance, out var maker))
        {
            if (probe.Has(Role.ByMaker))
            {
                return maker.Class;
            }
            return maker.IsTest && maker == owner ? null : "";
        }
        return probe.Has(Role.Keeps) ? "" : null;
    }

    static Frame Owning(Frame outer, object? instance, int method, Probe probe)
    {
        var wasPaused = Observer.IsPaused;
        Observer.IsPaused = true;
        if (probe.Has(Role.Owns) && !Activity.HaveTestsBegun)
        {
            Activity.HaveTestsBegun = true;
            Profiler.HideFromChildren();
        }
        var scope = Scope.Of(method, instance is null ? "" : NameOf(instance.GetType()));
        var scopes = new[] { scope };
        foreach (var around in outer.Scopes)
        {
            if (IsCreditedToo(around, probe) && scopes.Length < MostNestedScopes)
            {
                scopes = Frame.With(scopes, around);
            }
        }
        var frame = new Frame(outer, method, scopes, new Activity(scope), scope);
        Observer.IsPaused = wasPaused;
        return frame;
    }

    /// <summary>Code that the framework runs tests through does not depend on them. A test that calls another does.</summary>
    static bool IsCreditedToo(Scope around, Probe inner)
    {
        if (around == Scope.Framework || around == Scope.Stray)
        {
            return false;
        }
        if (around.IsTest)
        {
            return true;
        }
        return !inner.Has(Role.Test);
    }

    static string NameOf(Type type) => (type.IsGenericType ? type.GetGenericTypeDefinition() : type).FullName ?? "";
}

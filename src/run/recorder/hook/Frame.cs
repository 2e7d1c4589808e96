using System;

namespace Etp;

/// <summary>A running method that has opened a scope, and those around it.</summary>
internal sealed class Frame
{
    const int MostRemembered = 32;

    public static readonly Frame Framework = new(null, -1, new[] { Scope.Framework }, null);
    public static readonly Frame Stray = new(null, -1, new[] { Scope.Stray }, null);

    public readonly Frame? Parent;
    public readonly int Method;

    /// <summary>The scopes that are credited with what runs here. The owner's is the first.</summary>
    public readonly Scope[] Scopes;

    public readonly Activity? Activity;

    /// <summary>The scope that this frame added, if any.</summary>
    public readonly Scope? Opened;

    // Remembering them spares a hot method an allocation for each call.
    Frame[] children = Array.Empty<Frame>();

    public Frame(Frame? parent, int method, Scope[] scopes, Activity? activity, Scope? opened = null)
    {
        Parent = parent;
        Method = method;
        Scopes = scopes;
        Activity = activity;
        Opened = opened;
    }

    /// <summary>Whether the test framework called this code, and no test or set-up method lies between.</summary>
    public bool IsFree => Scopes[0] == Scope.Framework;

    public unsafe bool IsOfTestAlone => Scopes.Length == 1 && Scopes[0].Method >= 0 && Profiler.Probes[Scopes[0].Method].Has(Role.Test);

    public bool IsWithin(int method)
    {
        foreach (var scope in Scopes)
        {
            if (scope.Method == method)
            {
                return true;
            }
        }
        return false;
    }

    /// <summary>The frame for a method that keeps results and is called from this one.</summary>
    public Frame Keeping(int method)
    {
        var known = children;
        foreach (var child in known)
        {
            if (child.Method == method)
            {
                return child;
            }
        }
        var opened = IsWithin(method) ? null : Scope.Of(method, "");
        var scopes = opened is null ? Scopes : With(With(Scopes, Scope.Kept), opened);
        var frame = new Frame(this, method, scopes, Activity, opened);
        if (known.Length < MostRemembered)
        {
            children = With(known, frame);
        }
        return frame;
    }

    public static T[] With<T>(T[] items, T item) where T : class
    {
        foreach (var known in items)
        {
            if (known == item)
            {
                return items;
            }
        }
        var longer = new T[items.Length + 1];
        items.CopyTo(longer, 0);
        longer[items.Length] = item;
        return longer;
    }
}

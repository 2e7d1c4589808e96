using System;
using System.Runtime.CompilerServices;

namespace Etp;

/// <summary>A running method that has opened a scope, and those around it.</summary>
internal sealed unsafe class Frame
{
    const int MostRemembered = 32;
    const int CallsUntilHot = 2000;
    const int RecentSlots = 512;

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

    string? keptFor;

    // Once the frame is hot, some methods that all its scopes have. Each lies in the slot that its low bits name.
    int* recent;
    int calls;

    Scope? lastLender;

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

    /// <summary>Whether what runs here is for one test, or for the set-up of one class, and for nobody else.</summary>
    public bool IsOfOneClass => Scopes.Length == 1 && (Scopes[0].IsTest || Scopes[0].Class != "");

    /// <summary>The stray scope is emptied now and then, so what it has been told once it must be told again.</summary>
    bool IsLasting => Scopes[0] != Scope.Stray;

    /// <summary>Whether it is known at a glance that a call of the method adds nothing to any scope.</summary>
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public bool HasNoted(int method) =>
        recent != null && recent[method & (RecentSlots - 1)] == ~method && Activity is not { HasEnded: true };

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public void Note(int method)
    {
        foreach (var scope in Scopes)
        {
            scope.Add(method);
        }
        if (recent == null && IsLasting && ++calls > CallsUntilHot)
        {
            recent = (int*)Scope.Zeroed(RecentSlots * sizeof(int));
        }
        if (recent != null)
        {
            recent[method & (RecentSlots - 1)] = ~method;
        }
    }

    /// <summary>Has its scopes depend on another.</summary>
    public void Borrow(Scope lender)
    {
        if (lender != lastLender || !IsLasting || Activity is { HasEnded: true })
        {
            Observer.Borrow(lender);
            lastLender = lender;
        }
    }

    /// <summary>Null if the method has opened none around this frame.</summary>
    public Scope? ScopeOf(int method, string? className = null)
    {
        foreach (var scope in Scopes)
        {
            if (scope.Method == method && (className is null || scope.Class == className))
            {
                return scope;
            }
        }
        return null;
    }

    /// <summary>The frame for a method that is called from this one, and keeps results in objects of that class's making, or in any.</summary>
    public Frame Keeping(int method, string className)
    {
        var known = children;
        foreach (var child in known)
        {
            if (child.Method == method && child.keptFor == className)
            {
                return child;
            }
        }
        var opened = ScopeOf(method, className) is null ? Scope.Of(method, className) : null;
        var scopes = opened is null ? Scopes : With(With(Scopes, Scope.Kept), opened);
        var frame = new Frame(this, method, scopes, Activity, opened) { keptFor = className };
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

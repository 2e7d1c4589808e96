using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Reflection;
using System.Threading.Tasks;

namespace Etp;

/// <summary>
/// One call of a test, or of code that sets tests up. Work with no known caller, such as a test server's, is credited to
/// all activities that are under way at the time.
/// </summary>
internal sealed class Activity
{
    static readonly List<Activity> UnderWay = new();

    public static volatile bool HaveTestsBegun;

    public readonly Scope Scope;
    public volatile bool HasEnded;
    bool hasReturned;
    Task? task;

    public Activity(Scope scope)
    {
        Scope = scope;
        lock (UnderWay)
        {
            Settle();
            UnderWay.Add(this);
            if (!scope.HasOwned)
            {
                scope.FirstStart = Stopwatch.GetTimestamp();
                scope.HasOwned = true;
            }
        }
    }

    /// <summary>Its method has returned. A task is looked at later, since a continuation would change when code runs.</summary>
    public void Return(object? result)
    {
        var promise = result is ValueType ? Unwrap(result) : result;
        lock (UnderWay)
        {
            task = promise as Task;
            // Asking any other source of a ValueTask could take the result from its caller.
            hasReturned = promise is null or Task;
            Settle();
        }
    }

    public static void Finish()
    {
        lock (UnderWay)
        {
            Settle();
            foreach (var activity in UnderWay)
            {
                activity.Scope.IsUnfinished = true;
                activity.Scope.LastEnd = long.MaxValue;
            }
        }
    }

    /// <summary>What a ValueTask stands for. Null if it is complete.</summary>
    static object? Unwrap(object valueTask)
    {
        var wasPaused = Observer.IsPaused;
        Observer.IsPaused = true;
        var field = valueTask.GetType().GetField("_obj", BindingFlags.Instance | BindingFlags.NonPublic);
        var inner = field is null ? valueTask : field.GetValue(valueTask);
        Observer.IsPaused = wasPaused;
        return inner;
    }

    static void Settle()
    {
        var heirs = new List<Scope>();
        foreach (var activity in UnderWay)
        {
            var scope = activity.Scope;
            heirs.Add(UnderWay.Count == 1 ? scope : scope.Guessed ??= Scope.Unnamed());
        }
        if (heirs.Count == 0)
        {
            heirs.Add(Scope.Framework);
        }
        Scope.Stray.HandOver(heirs);

        for (var index = UnderWay.Count - 1; index >= 0; index--)
        {
            var activity = UnderWay[index];
            if (activity.hasReturned && activity.task is null or { IsCompleted: true })
            {
                activity.Scope.IsUnfinished |= activity.task is { Status: not TaskStatus.RanToCompletion };
                activity.Scope.LastEnd = Stopwatch.GetTimestamp();
                activity.task = null;
                activity.HasEnded = true;
                UnderWay.RemoveAt(index);
            }
        }
    }
}

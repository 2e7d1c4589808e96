using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Reflection;
using System.Resources;
using System.Runtime.CompilerServices;

namespace Etp;

/// <summary>Something that code looked at. Texts stand for objects, so that nothing is kept alive.</summary>
internal sealed class Observed
{
    public Observation Kind;
    public string Subject = "";
    public string Detail = "";

    public override bool Equals(object? other) =>
        other is Observed that && Kind == that.Kind && Subject == that.Subject && Detail == that.Detail;

    public override int GetHashCode() => (Subject.GetHashCode() * 31 + Detail.GetHashCode()) * 31 + (int)Kind;
}

/// <summary>What the probes in the class library call.</summary>
internal static class Observer
{
    /// <summary>The number of each, which counts up from 0.</summary>
    public static readonly Dictionary<Observed, int> Numbers = new();

    static readonly ConditionalWeakTable<Assembly, string> Locations = new();
    static readonly ConditionalWeakTable<object, object> SocketsOfTests = new();

    /// <summary>Set while the hook itself uses the class library.</summary>
    [ThreadStatic] public static bool IsPaused;

    public static void Start()
    {
        AppDomain.CurrentDomain.AssemblyLoad += (_, load) => Observe(load.LoadedAssembly, null, null, 0, (int)Observation.LoadsAssembly);
        foreach (var assembly in AppDomain.CurrentDomain.GetAssemblies())
        {
            Observe(assembly, null, null, 0, (int)Observation.LoadsAssembly);
        }
    }

    public static void Observe(object? instance, object? text, object? culture, int mode, int kind)
    {
        if (IsPaused)
        {
            return;
        }
        IsPaused = true;
        try
        {
            if (Describe((Observation)kind, instance, text as string ?? "", culture as CultureInfo, (FileMode)mode) is { } observed)
            {
                Credit(observed);
            }
        }
        catch (Exception error) when (error is ArgumentException or IOException)
        {
            // The path is not valid, which the watched method is about to say.
        }
        finally
        {
            IsPaused = false;
        }
    }

    public static void Borrow(Scope lender) =>
        Credit(new() { Kind = Observation.Borrows, Subject = lender.Method.ToString(CultureInfo.InvariantCulture), Detail = lender.Class });

    static void Credit(Observed observed)
    {
        int number;
        lock (Numbers)
        {
            if (!Numbers.TryGetValue(observed, out number))
            {
                Numbers.Add(observed, number = Numbers.Count);
            }
        }
        var frame = Calls.Current;
        foreach (var scope in frame.Scopes)
        {
            scope.Observe(number);
        }
        if (frame.Activity is { HasEnded: true })
        {
            Scope.Stray.Observe(number);
        }
    }

    /// <summary>Null if nothing was observed that etp could not know otherwise.</summary>
    static Observed? Describe(Observation kind, object? instance, string text, CultureInfo? culture, FileMode mode)
    {
        switch (kind)
        {
            case Observation.WritesFile when mode is FileMode.Open or FileMode.OpenOrCreate:
                return null;
            case Observation.OpensFile or Observation.WritesFile or Observation.ChecksPath or Observation.ListsFolder:
                return text == "" ? null : new() { Kind = kind, Subject = Path.GetFullPath(text) };
            case Observation.ReadsTranslation:
                // Without the name of one entry it is a whole set, of a language that the probe does not pass.
                var language = text == "" ? "*" : (culture ?? CultureInfo.CurrentUICulture).Name;
                return new() { Kind = kind, Subject = ((ResourceManager)instance!).BaseName ?? "", Detail = language };
            case Observation.MakesSocket:
                // The test framework talks to its own console through sockets that it opens before any test.
                if (Activity.HaveTestsBegun && !Calls.Current.IsFree || Calls.Current.Activity != null)
                {
                    SocketsOfTests.GetValue(instance!, _ => "");
                }
                return null;
            case Observation.UsesSocket:
                return SocketsOfTests.TryGetValue(instance!, out _) ? new() { Kind = kind } : null;
        }
        return instance switch
        {
            Type type => About(type.Assembly, kind, type.MetadataToken.ToString(CultureInfo.InvariantCulture)),
            MemberInfo member => About(member.Module.Assembly, kind, ""),
            Module module => About(module.Assembly, kind, text),
            Assembly assembly => About(assembly, kind, text),
            _ => new() { Kind = kind, Subject = text },
        };
    }

    static Observed? About(Assembly assembly, Observation kind, string detail)
    {
        var location = Locations.GetValue(assembly, it => it.IsDynamic ? "" : it.Location);
        return location == "" ? null : new() { Kind = kind, Subject = location, Detail = detail };
    }
}

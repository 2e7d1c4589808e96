using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Etp;

/// <summary>All that ran, and was observed, below one method.</summary>
internal sealed unsafe class Scope
{
    public const int WordsInPage = 64;
    const int MethodsInPage = WordsInPage * 32;

    static readonly Dictionary<string, Scope> Named = new();

    /// <summary>What the test framework did by itself.</summary>
    public static readonly Scope Framework = Unnamed();

    /// <summary>What ran with no known caller, since the running tests last changed.</summary>
    public static readonly Scope Stray = Unnamed();

    /// <summary>What has run below any method that keeps results.</summary>
    public static readonly Scope Kept = Unnamed();

    public readonly int Method;
    public readonly string Class;
    public readonly HashSet<int> Observations = new();
    public bool HasOwned;
    public bool HasRunLate;
    public bool IsUnfinished;
    public long FirstStart;
    public long LastEnd;
    public int Entries;

    /// <summary>What ran with no known caller while this and other scopes were under way.</summary>
    public Scope? Guessed;

    // One bit for each method. The memory is native, since tests may count what they allocate.
    readonly IntPtr* pages = (IntPtr*)Zeroed(PageCount * sizeof(IntPtr));

    Scope(int method, string className)
    {
        Method = method;
        Class = className;
    }

    public static int PageCount => Profiler.MethodCount / MethodsInPage + 1;

    public bool IsTest => Method >= 0 && Profiler.Probes[Method].Has(Role.Test);

    public static Scope Of(int method, string className)
    {
        var key = method + className;
        lock (Named)
        {
            if (!Named.TryGetValue(key, out var scope))
            {
                Named.Add(key, scope = new Scope(method, className));
            }
            return scope;
        }
    }

    public static Scope Unnamed() => new(-1, "");

    public static List<Scope> All()
    {
        lock (Named)
        {
            return new List<Scope>(Named.Values) { Framework };
        }
    }

    /// <summary>Null if none of its methods has run.</summary>
    public int* Page(int index) => (int*)pages[index];

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public bool Has(int method)
    {
        var page = Page((int)((uint)method / MethodsInPage));
        return page != null && (page[(uint)method % MethodsInPage / 32] & (1 << method)) != 0;
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public void Add(int method)
    {
        if (!Has(method))
        {
            AddBits(method / MethodsInPage, method % MethodsInPage / 32, 1 << method);
        }
    }

    public void Observe(int observation)
    {
        lock (Observations)
        {
            Observations.Add(observation);
        }
    }

    /// <summary>Gives all that it holds to each heir, and is then empty.</summary>
    public void HandOver(List<Scope> heirs)
    {
        for (var index = 0; index < PageCount; index++)
        {
            var page = Page(index);
            for (var word = 0; page != null && word < WordsInPage; word++)
            {
                var bits = page[word] == 0 ? 0 : Interlocked.Exchange(ref page[word], 0);
                for (var heir = 0; bits != 0 && heir < heirs.Count; heir++)
                {
                    heirs[heir].AddBits(index, word, bits);
                }
            }
        }
        lock (Observations)
        {
            foreach (var observation in Observations)
            {
                foreach (var heir in heirs)
                {
                    heir.Observe(observation);
                }
            }
            Observations.Clear();
        }
    }

    void AddBits(int index, int word, int bits)
    {
        if (Page(index) == null)
        {
            var fresh = Zeroed(WordsInPage * sizeof(int));
            if (Interlocked.CompareExchange(ref pages[index], fresh, IntPtr.Zero) != IntPtr.Zero)
            {
                Marshal.FreeHGlobal(fresh);
            }
        }
        ref var place = ref Page(index)[word];
        int before;
        do
        {
            before = place;
        }
        while (Interlocked.CompareExchange(ref place, before | bits, before) != before);
    }

    public static IntPtr Zeroed(int size)
    {
        var memory = Marshal.AllocHGlobal(size);
        for (var index = 0; index < size; index++)
        {
            ((byte*)memory)[index] = 0;
        }
        return memory;
    }
}

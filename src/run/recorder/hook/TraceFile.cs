using System.IO;

namespace Etp;

/// <summary>Writes what src/run/recorder/trace_file.rs reads.</summary>
internal static unsafe class TraceFile
{
    const int EndOfList = -1;
    const uint EndOfFile = 0x7074_6521;

    static readonly Scope Empty = Scope.Unnamed();

    public static void Write(string path)
    {
        using var writer = new BinaryWriter(new BufferedStream(File.Create(path), 1 << 16));
        var scopes = Scope.All();
        writer.Write(scopes.Count);
        foreach (var scope in scopes)
        {
            Write(writer, scope);
        }
        // These come last, so that they hold every number above though other threads may still be running.
        lock (Observer.Numbers)
        {
            writer.Write(Observer.Numbers.Count);
            foreach (var entry in Observer.Numbers)
            {
                writer.Write(entry.Value);
                writer.Write((int)entry.Key.Kind);
                Write(writer, entry.Key.Subject);
                Write(writer, entry.Key.Detail);
            }
        }
        writer.Write(EndOfFile);
    }

    static void Write(BinaryWriter writer, Scope scope)
    {
        writer.Write(scope.Method);
        Write(writer, scope.Class);
        writer.Write(scope.HasOwned);
        writer.Write(scope.HasRunLate);
        writer.Write(scope.IsUnfinished);
        writer.Write(scope.FirstStart);
        writer.Write(scope.LastEnd);
        WriteContents(writer, scope);
        WriteContents(writer, scope.Guessed ?? Empty);
    }

    static void WriteContents(BinaryWriter writer, Scope scope)
    {
        for (var index = 0; index < Scope.PageCount; index++)
        {
            var page = scope.Page(index);
            for (var word = 0; page != null && word < Scope.WordsInPage; word++)
            {
                if (page[word] != 0)
                {
                    writer.Write(index * Scope.WordsInPage + word);
                    writer.Write(page[word]);
                }
            }
        }
        writer.Write(EndOfList);
        lock (scope.Observations)
        {
            foreach (var number in scope.Observations)
            {
                writer.Write(number);
            }
        }
        writer.Write(EndOfList);
    }

    static void Write(BinaryWriter writer, string text)
    {
        var bytes = System.Text.Encoding.UTF8.GetBytes(text);
        writer.Write(bytes.Length);
        writer.Write(bytes);
    }
}
